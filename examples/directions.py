"""What a ResNet-18 sees best in a photo, and how it bends the plane of that. Needs timm."""

import timm
from sklearn.datasets import load_sample_image

import pullback as pb

module = timm.create_model("resnet18.a1_in1k", pretrained=True)
config = module.pretrained_cfg
photo = load_sample_image("china.jpg").transpose(2, 0, 1)  # or the path of your own

found = pb.directions(
    module, photo, "global_pool", size=224, mean=config["mean"], std=config["std"]
)
print(found)
found.figure().save("directions.png")

plane = found.manifold(0, 1, extent=9)
geometry = pb.measure(module, plane, grid=32, layers="global_pool", smoothing=1.5)
print(geometry)
geometry.figure().save("directions-plane.png")
