version: 1
family: yolov8
tensors:
- name: output0
  shape: [1, 65, 32, 32]
  dtype: int8
  scale: 0.15911367535591125
  zero_point: 27
  axes: nchw
- name: output1
  shape: [1, 65, 16, 16]
  dtype: int8
  scale: 0.19050417840480804
  zero_point: 56
  axes: nchw
- name: output2
  shape: [1, 65, 8, 8]
  dtype: int8
  scale: 0.14844729006290436
  zero_point: 49
  axes: nchw
- name: output3
  shape: [1, 17, 3, 1344]
  dtype: float16
  axes: nccp
input_size: [256, 256]
levels:
- stride: 8
  box: {tensor: 0, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 0, channel: 64, count: 1, anchor_step: 0, activation: sigmoid}
  keypoints: {tensor: 3, channel: 0, count: 51, anchor_step: 0, activation: none}
- stride: 16
  box: {tensor: 1, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 1, channel: 64, count: 1, anchor_step: 0, activation: sigmoid}
  keypoints: {tensor: 3, channel: 0, count: 51, anchor_step: 0, activation: none}
- stride: 32
  box: {tensor: 2, channel: 0, count: 64, anchor_step: 0, activation: none}
  classes: {tensor: 2, channel: 64, count: 1, anchor_step: 0, activation: sigmoid}
  keypoints: {tensor: 3, channel: 0, count: 51, anchor_step: 0, activation: none}
names: [class0]
box_coding: distribution
anchors_assumed: false
end2end: false
keypoint_shape: [17, 3]
keypoint_coding: pixels
feed: {white: 1, colour_order: rgb, padding: around}
