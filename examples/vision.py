"""How fast the features of a ResNet-18 change as a photo turns, at several scales. Needs timm."""

import numpy as np
import timm
from sklearn.datasets import load_sample_image

import pullback as pb

module = timm.create_model("resnet18.a1_in1k", pretrained=True)
config = module.pretrained_cfg
turn = pb.manifolds.image(
    load_sample_image("china.jpg").transpose(2, 0, 1),  # or the path of your own
    size=224,
    crop=0.7,  # so that the corners stay inside the photo
    mean=config["mean"],
    std=config["std"],
    rotation=(-np.pi, np.pi),
)
layers = ["layer2[:, mean, mean]", "layer3[:, mean, mean]", "global_pool"]
options = {"layers": layers, "curvature": False}
scales = pb.scales(module, turn, np.radians([2.5, 5, 10, 20]), grid=180, **options)
print(scales)
scales.figure().save("vision-scales.png")
scales.report("vision.html")
geometry = scales[np.radians(10)]
geometry.figure().save("vision.png")

finer = pb.measure(module, turn, smoothing=np.radians(10), grid=360, **options)
for name in layers:
    ours, theirs = (x[name].stretches.reshape(180, -1).mean(axis=1) for x in (geometry, finer))
    print(f"{name}: twice the grid moves the stretch by {abs(theirs / ours - 1).max():.1%} at most")
