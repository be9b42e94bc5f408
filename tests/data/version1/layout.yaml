version: 1
family: yolov5
tensors:
- name: output0
  shape: [1, 255, 80, 80]
  dtype: int8
  scale: 0.003917227033525705
  zero_point: -128
  axes: nchw
  packing: null
- name: output1
  shape: [1, 255, 40, 40]
  dtype: int8
  scale: 0.003921568859368563
  zero_point: -128
  axes: nchw
  packing: null
- name: output2
  shape: [1, 255, 20, 20]
  dtype: int8
  scale: 0.003921568859368563
  zero_point: -128
  axes: nchw
  packing: null
input_size: [640, 640]
levels:
- stride: 8
  anchors:
  - [10.0, 13.0]
  - [16.0, 30.0]
  - [33.0, 23.0]
  box: {tensor: 0, channel: 0, count: 4, anchor_step: 85, activation: none}
  objectness: {tensor: 0, channel: 4, count: 1, anchor_step: 85, activation: none}
  classes: {tensor: 0, channel: 5, count: 80, anchor_step: 85, activation: none}
- stride: 16
  anchors:
  - [30.0, 61.0]
  - [62.0, 45.0]
  - [59.0, 119.0]
  box: {tensor: 1, channel: 0, count: 4, anchor_step: 85, activation: none}
  objectness: {tensor: 1, channel: 4, count: 1, anchor_step: 85, activation: none}
  classes: {tensor: 1, channel: 5, count: 80, anchor_step: 85, activation: none}
- stride: 32
  anchors:
  - [116.0, 90.0]
  - [156.0, 198.0]
  - [373.0, 326.0]
  box: {tensor: 2, channel: 0, count: 4, anchor_step: 85, activation: none}
  objectness: {tensor: 2, channel: 4, count: 1, anchor_step: 85, activation: none}
  classes: {tensor: 2, channel: 5, count: 80, anchor_step: 85, activation: none}
names: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic
    light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep,
  cow, elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase,
  frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
  surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana,
  apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
  potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell
    phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
  teddy bear, hair drier, toothbrush]
box_coding: anchor
anchors_assumed: true
