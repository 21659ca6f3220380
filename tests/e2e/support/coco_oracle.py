"""pycocotools' figures, under edgewise's keys."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

KEYS = [
    *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
    *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
]


def assert_scored_as_pycocotools(document, annotations, detections):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(annotations))
        oracle = COCOeval(truth, truth.loadRes(str(detections)), "bbox")
        oracle.evaluate()
        oracle.accumulate()
        oracle.summarize()
    assert list(document["metrics"]) == KEYS
    ours = [-1 if value is None else value for value in document["metrics"].values()]
    np.testing.assert_allclose(ours, oracle.stats, rtol=0, atol=1e-9)
    by_class = oracle.eval["precision"][:, :, :, 0, 2].mean(axis=(0, 1))
    expected = {category: ap for category, ap in zip(oracle.params.catIds, by_class, strict=True) if ap >= 0}
    assert [row["id"] for row in document["classes"]] == list(expected)
    np.testing.assert_allclose([row["ap"] for row in document["classes"]], list(expected.values()), atol=1e-9)
