version: 1
family: yolov8
tensors:
- name: PartitionedCall:0
  shape: [1, 84, 8400]
  dtype: int8
  scale: 0.003986024763435125
  zero_point: -128
  axes: ncp
input_size: [640, 640]
levels:
- box: {tensor: 0, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 0, channel: 4, count: 80, anchor_step: 0, activation: none}
names: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic
    light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep,
  cow, elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase,
  frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
  surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana,
  apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
  potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell
    phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
  teddy bear, hair drier, toothbrush]
box_coding: xywhn
anchors_assumed: false
end2end: false
feed: {white: 1, colour_order: rgb, padding: around}
