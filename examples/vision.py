"""How much each stage of a ResNet-18 magnifies a turn or a zoom of a photo. Needs timm."""

import numpy as np
import timm
from sklearn.datasets import load_sample_image

import pullback as pb

module = timm.create_model("resnet18.a1_in1k", pretrained=True)
config = module.pretrained_cfg
warps = pb.manifolds.image(
    load_sample_image("china.jpg").transpose(2, 0, 1),  # or the path of your own
    size=224,
    mean=config["mean"],
    std=config["std"],
    blur=2,
    rotation=(0, 2 * np.pi),
    scale=(0.8, 1.6),
)
layers = ["input", "layer1", "layer4", "global_pool"]
geometry = pb.measure(module, warps, grid=(48, 10), layers=layers, curvature=False)
print(geometry)
geometry.figure(layers=layers[1:], fields="relative_stretch").save("vision.png")
