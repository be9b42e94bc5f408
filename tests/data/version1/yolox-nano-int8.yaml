version: 1
family: yolox
tensors:
- name: onnx::Shape_1066
  shape: [1, 85, 52, 52]
  dtype: int8
  scale: 0.023129023611545563
  zero_point: -25
  axes: nchw
- name: onnx::Shape_1108
  shape: [1, 85, 26, 26]
  dtype: int8
  scale: 0.023982468992471695
  zero_point: -25
  axes: nchw
- name: output.1
  shape: [1, 85, 13, 13]
  dtype: int8
  scale: 0.023826565593481064
  zero_point: -36
  axes: nchw
input_size: [416, 416]
levels:
- stride: 8
  box: {tensor: 0, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 0, channel: 5, count: 80, anchor_step: 0, activation: none}
  objectness: {tensor: 0, channel: 4, count: 1, anchor_step: 0, activation: none}
- stride: 16
  box: {tensor: 1, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 1, channel: 5, count: 80, anchor_step: 0, activation: none}
  objectness: {tensor: 1, channel: 4, count: 1, anchor_step: 0, activation: none}
- stride: 32
  box: {tensor: 2, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 2, channel: 5, count: 80, anchor_step: 0, activation: none}
  objectness: {tensor: 2, channel: 4, count: 1, anchor_step: 0, activation: none}
names: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic
    light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep,
  cow, elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase,
  frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
  surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana,
  apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
  potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell
    phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
  teddy bear, hair drier, toothbrush]
box_coding: exponential
anchors_assumed: false
end2end: false
feed: {white: 255, colour_order: bgr, padding: after}
