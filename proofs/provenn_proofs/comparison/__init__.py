"""The comparison of the theorem registry with the Coq and Isabelle developments of the same results."""

from provenn_proofs.comparison import coq, isabelle
from provenn_proofs.comparison.development import Development
from provenn_proofs.driver.jobs import Job, create_theorem_jobs

AREAS = ("knn", "vote", "radius", "capacity")


def list_developments() -> list[Development]:
    return [coq.SEARCH, coq.CLASSIFY, isabelle.KD_TREE, isabelle.build_deep_learning_record()]


def create_comparison_jobs() -> list[Job]:
    """Return jobs for the `knn` area, whose time is compared, and for the counterparts in other areas."""
    theorems = (theorem for development in list_developments() for theorem in development.theorems)
    counterparts = {name for theorem in theorems for name in theorem.counterparts}
    return [job for job in create_theorem_jobs(AREAS) if job.area == "knn" or job.name in counterparts]
