"""Classify handwritten digits by their nearest neighbors (UCI's optical digits, from scikit-learn)."""

from sklearn.datasets import load_digits

from provenn import KNeighborsClassifier

images, digits = load_digits(return_X_y=True)
model = KNeighborsClassifier(n_neighbors=3).fit(images[:1500], digits[:1500])

distances, rows = model.kneighbors(images[-1:])
print(f"The last image is nearest to rows {rows[0]}, at distances {distances[0].round(2)}.")
print(f"It was written as {digits[-1]}, read as {model.predict(images[-1:])[0]}.")
print(f"Accuracy on {len(images[1500:])} unseen images: {model.score(images[1500:], digits[1500:]):.1%}")
