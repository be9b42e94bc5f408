version: 1
family: yolov8
tensors:
- name: output0
  shape: [1, 64, 40, 40]
  dtype: int8
  scale: 0.13252553343772888
  zero_point: -65
  axes: nchw
- name: output1
  shape: [1, 80, 40, 40]
  dtype: int8
  scale: 0.003035384463146329
  zero_point: -128
  axes: nchw
- name: output2
  shape: [1, 1, 40, 40]
  dtype: int8
  scale: 0.003706979798153043
  zero_point: -128
  axes: nchw
- name: output3
  shape: [1, 32, 40, 40]
  dtype: int8
  scale: 0.02209527976810932
  zero_point: 26
  axes: nchw
- name: output4
  shape: [1, 64, 20, 20]
  dtype: int8
  scale: 0.09394942224025726
  zero_point: -39
  axes: nchw
- name: output5
  shape: [1, 80, 20, 20]
  dtype: int8
  scale: 0.003542671911418438
  zero_point: -128
  axes: nchw
- name: output6
  shape: [1, 1, 20, 20]
  dtype: int8
  scale: 0.003921568859368563
  zero_point: -128
  axes: nchw
- name: output7
  shape: [1, 32, 20, 20]
  dtype: int8
  scale: 0.01798281818628311
  zero_point: 37
  axes: nchw
- name: output8
  shape: [1, 64, 10, 10]
  dtype: int8
  scale: 0.07478246092796326
  zero_point: -49
  axes: nchw
- name: output9
  shape: [1, 80, 10, 10]
  dtype: int8
  scale: 0.003599839983507991
  zero_point: -128
  axes: nchw
- name: output10
  shape: [1, 1, 10, 10]
  dtype: int8
  scale: 0.0036670779809355736
  zero_point: -128
  axes: nchw
- name: output11
  shape: [1, 32, 10, 10]
  dtype: int8
  scale: 0.017753276973962784
  zero_point: 47
  axes: nchw
- name: output12
  shape: [1, 32, 80, 80]
  dtype: int8
  scale: 0.025358041748404503
  zero_point: -117
  axes: nchw
input_size: [320, 320]
levels:
- stride: 8
  box: {tensor: 0, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 1, channel: 0, count: 80, anchor_step: 0, activation: none}
  score_sum: {tensor: 2, channel: 0, count: 1, anchor_step: 0, activation: none}
  coefficients: {tensor: 3, channel: 0, count: 32, anchor_step: 0, activation: none}
- stride: 16
  box: {tensor: 4, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 5, channel: 0, count: 80, anchor_step: 0, activation: none}
  score_sum: {tensor: 6, channel: 0, count: 1, anchor_step: 0, activation: none}
  coefficients: {tensor: 7, channel: 0, count: 32, anchor_step: 0, activation: none}
- stride: 32
  box: {tensor: 8, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 9, channel: 0, count: 80, anchor_step: 0, activation: none}
  score_sum: {tensor: 10, channel: 0, count: 1, anchor_step: 0, activation: none}
  coefficients: {tensor: 11, channel: 0, count: 32, anchor_step: 0, activation: none}
names: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic
    light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep,
  cow, elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase,
  frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
  surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana,
  apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
  potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell
    phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
  teddy bear, hair drier, toothbrush]
box_coding: distribution
anchors_assumed: false
end2end: false
prototypes: {tensor: 12, stride: 4}
feed: {white: 1, colour_order: rgb, padding: around}
