"""Every figure against scikit-learn's and pycocotools'."""

import json
from collections import Counter

import numpy as np
import pytest
from coco_oracle import assert_scored_as_pycocotools
from harness import identity_model
from scipy.special import softmax
from sklearn import metrics


def score(edgewise, scores, labels):
    np.savez(edgewise.folder / "data.npz", scores=scores, labels=labels)
    model = edgewise.save(identity_model(scores=[1, scores.shape[1]]))
    return edgewise.json("eval", model, "--data", "data.npz", "--no-diagnosis")


@pytest.mark.parametrize("seed", range(24))
def test_classification_equals_scikit_learn(edgewise, seed):
    random = np.random.default_rng(seed)
    count, classes = random.integers(1, 400), random.integers(2, 30)
    labels = random.choice(random.permutation(classes)[: random.integers(1, classes + 1)], count)
    scores = random.random((count, classes))
    scores[np.arange(count), labels] = np.sqrt(scores[np.arange(count), labels])
    if seed % 3 == 1:
        scores = np.round(scores * 4) / 4  # ties within a sample and between samples
    are_logits = seed % 3 == 2
    scores = np.float32(10 * scores - 11 if are_logits else scores)
    document = score(edgewise, scores, labels)

    present, answers = np.unique(labels), scores.argmax(1)
    best_five = np.argsort(-scores, axis=1, kind="stable")[:, :5]
    expected = {
        "top1": metrics.accuracy_score(labels, answers),
        "top5": (best_five == labels[:, None]).any(1).mean(),
    }
    options = {"labels": present, "zero_division": 0}
    for average in ("macro", "weighted"):
        figures = metrics.precision_recall_fscore_support(labels, answers, average=average, **options)
        expected |= {f"{name}_{average}": figures[i] for i, name in enumerate(("precision", "recall", "f1"))}
    probabilities = softmax(np.float64(scores), axis=1) if are_logits else scores
    curves = [metrics.average_precision_score(labels == c, probabilities[:, c]) for c in present]
    assert document["metrics"] == pytest.approx(expected | {"ovr_ap": np.mean(curves)}, abs=1e-9)

    table = [
        [row[key] for key in ("id", "precision", "recall", "f1", "support", "ovr_ap")]
        for row in document["classes"]
    ]
    by_class = metrics.precision_recall_fscore_support(labels, answers, **options)
    np.testing.assert_allclose(table, np.transpose([present, *by_class, curves]), atol=1e-9)
    mistakes = Counter(pair for pair in zip(labels, answers, strict=True) if pair[0] != pair[1])
    pairs = [((row["label"], row["answer"]), row["samples"]) for row in document["confusions"]]
    assert pairs == sorted(mistakes.items(), key=lambda item: (-item[1], item[0]))[:10]
    for key in ("top1", "top5", "f1_macro"):
        assert (
            document["intervals"][key]["low"]
            <= document["metrics"][key]
            <= document["intervals"][key]["high"]
        )


def test_probabilities_may_be_in_levels(edgewise):
    random = np.random.default_rng(0)
    levels, labels = np.float32(np.round(255 * random.dirichlet(np.ones(5), 200))), random.integers(0, 5, 200)
    expected = np.mean([metrics.average_precision_score(labels == c, levels[:, c]) for c in range(5)])
    assert score(edgewise, levels, labels)["metrics"]["ovr_ap"] == pytest.approx(expected)


def test_nan_scores_are_wrong_and_are_reported(edgewise):
    document = score(edgewise, np.float32([[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]), [0, 0, 1, 0])
    assert document["metrics"]["top1"] == 0.5 and "NaN scores for 2 of 4" in document["warnings"][0]


def seeded_scenes(seed):
    """Boxes on a coarse grid, so that overlaps tie and areas fall on the borders between sizes."""
    random = np.random.default_rng(seed)
    images = [int(i) for i in random.permutation(1000)[: random.integers(1, 15)]]
    categories = [int(i) for i in random.permutation(90)[: random.integers(1, 5)]]

    def somewhere():
        box = np.concatenate([random.integers(0, 4, 2), random.integers(0, 9, 2)]) * 16.0
        return {
            "image_id": int(random.choice(images[: len(images) // 2 + 1])),
            "category_id": int(random.choice(categories)),
            "bbox": box.tolist(),
        }

    objects = [
        somewhere() | {"id": i + 1, "iscrowd": int(random.random() < 0.15)}
        for i in range(random.integers(1, 60))
    ]
    for entry in objects:
        entry["area"] = entry["bbox"][2] * entry["bbox"][3] * random.choice([1, 1, 0.5])
    found = [somewhere() for _ in range(random.choice([3, 50, 900]))]
    found += [somewhere() | {"image_id": image} for image in images[-2:]]
    for index in random.integers(0, len(objects), 80):
        near = np.abs(objects[index]["bbox"] + random.choice([0, 0, 4, -4, 1.7], 4)).tolist()
        found.append({key: objects[index][key] for key in ("image_id", "category_id")} | {"bbox": near})
    levels = random.choice([3, 1000])
    found = [
        found[i] | {"score": random.integers(1, levels + 1) / levels} for i in random.permutation(len(found))
    ]
    truth = {
        "images": [{"id": i} for i in images],
        "categories": [{"id": i, "name": f"kind {i}"} for i in categories],
        "annotations": objects,
    }
    return truth, found


def score_boxes(edgewise, truth, found):
    files = edgewise.folder / "truth.json", edgewise.folder / "found.json"
    for file, contents in zip(files, (truth, found), strict=True):
        file.write_text(json.dumps(contents))
    return files, ("eval", "--data", files[0], "--detections", files[1])


@pytest.mark.parametrize("seed", range(40))
def test_detection_equals_pycocotools(edgewise, seed):
    files, command = score_boxes(edgewise, *seeded_scenes(seed))
    assert_scored_as_pycocotools(edgewise.json(*command), *files)


@pytest.mark.parametrize(
    ("annotations", "detections", "ap"),
    [
        (
            "evaluator_check/instances_val2014_100.json",
            "instances_val2014_fakebbox100_results.json",
            0.504581,
        ),
        ("annotations/instances_val2017.json", "yolox_nano_val2017_results.json", 0.320338),
    ],
)
def test_real_detections_equal_pycocotools(edgewise, shared_data, annotations, detections, ap):
    files = shared_data / "coco" / annotations, shared_data / "coco/evaluator_check" / detections
    document = edgewise.json("eval", "--data", files[0], "--detections", files[1])
    assert_scored_as_pycocotools(document, *files)
    assert document["metrics"]["ap"] == pytest.approx(ap, abs=1e-6)
    assert document["intervals"]["ap"]["low"] < ap < document["intervals"]["ap"]["high"]


def test_detections_that_do_not_suit_the_annotations(edgewise):
    truth, found = seeded_scenes(0)
    assert edgewise.json(*score_boxes(edgewise, truth, [])[1])["metrics"]["ap"] == 0
    for change, words in [
        ({"image_id": 5000}, "image 5000 is not among"),
        ({"bbox": [1, 2]}, "results[1]: 'bbox'"),
        ({"score": None}, "'score'"),
    ]:
        assert words in edgewise.fails(*score_boxes(edgewise, truth, [found[0], found[1] | change])[1])
    indices = [entry | {"category_id": index % 2} for index, entry in enumerate(found)]
    assert "as class indices do" in edgewise.fails(*score_boxes(edgewise, truth, indices)[1])
    command = score_boxes(edgewise, truth, [found[0] | {"category_id": 500}])[1]
    assert "categories that the annotations lack" in edgewise.json(*command)["warnings"][0]
    assert "below the expected 50.00%" in edgewise(*command, "--expect", 50, status=1).stdout
    assert "goes to --detections" in edgewise.fails(
        "eval", "--data", "found.json", "--detections", "truth.json"
    )
