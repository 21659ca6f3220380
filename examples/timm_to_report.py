"""From a timm name to a report. Usage: python timm_to_report.py IMAGENET_IMAGES"""

import sys

import edgewise

results = edgewise.sweep("timm/resnet18.a1_in1k", sys.argv[1], recipes=["fp16", "int8"], max_drop=1)
for row in results["results"]:
    print(f"{row['recipe']}: top-1 {row['metrics']['top1']:.1%}, {row['latency_ms']['median']:.1f} ms")
if winner := results["recommended"]:
    verdict = "Ship" if winner["confirmed"] else "Likely winner, unconfirmed:"
    print(f"{verdict} {winner['artifact']}; out/report.html says why")
