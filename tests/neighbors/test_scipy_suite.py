"""The tests that scipy installs for its own k-d tree, run from its installation against provenn."""

import os
import re
from importlib.util import find_spec
from xml.etree import ElementTree

from tests.support.cli import start_python, wait_for_exit

NODE_OBJECTS_REASON = "reads scipy's node objects"
EXPECTED_FAILURES = {
    "test_kdtree_comparisons": NODE_OBJECTS_REASON,
    "test_ckdtree_view": NODE_OBJECTS_REASON,
    "test_kdtree_tree_access": NODE_OBJECTS_REASON,
    "test_multithreaded_tree_access": NODE_OBJECTS_REASON,
    "test_kdtree_duplicated_inputs[KDTree]": NODE_OBJECTS_REASON,
    "test_kdtree_duplicated_inputs[cKDTree]": NODE_OBJECTS_REASON,
    "test_kdtree_weights[KDTree]": "calls the private _build_weights",
    "test_kdtree_weights[cKDTree]": "calls the private _build_weights",
    "test_query_pairs_eps[KDTree]": "expects eps to admit pairs beyond the radius; provenn is exact",
    "test_query_pairs_eps[cKDTree]": "expects eps to admit pairs beyond the radius; provenn is exact",
}

RUNNER_SCRIPT = """
import sys
import provenn, pytest, scipy.spatial
scipy.spatial.KDTree, scipy.spatial.cKDTree = provenn.KDTree, provenn.cKDTree
pytest.main(sys.argv[1:])
module = sys.modules["scipy.spatial.tests.test_kdtree"]
assert (module.KDTree, module.cKDTree) == (provenn.KDTree, provenn.cKDTree)
"""


def test_scipy_kdtree_suite_passes(tmp_path):
    suite_path = find_spec("scipy.spatial.tests.test_kdtree").origin
    report_path = tmp_path / "report.xml"
    options = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=short", "-W", "ignore"]
    process = start_python(
        "-c",
        RUNNER_SCRIPT,
        suite_path,
        *options,
        f"--rootdir={tmp_path}",
        f"--junitxml={report_path}",
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=tmp_path,
    )
    completed = wait_for_exit(process)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    cases = list(ElementTree.parse(report_path).iter("testcase"))
    failed_names = {case.get("name") for case in cases if len(case)}
    assert failed_names == set(EXPECTED_FAILURES), re.sub(r"(?s).*= FAILURES =", "", completed.stdout)
    assert len(cases) - len(failed_names) >= 230
