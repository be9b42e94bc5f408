version: 1
family: yolo26
tensors:
- name: output0
  shape: [1, 19, 128, 128]
  dtype: int8
  scale: 0.3960547149181366
  zero_point: 108
  axes: nchw
- name: output1
  shape: [1, 19, 64, 64]
  dtype: int8
  scale: 0.7350242137908936
  zero_point: 112
  axes: nchw
- name: output2
  shape: [1, 19, 32, 32]
  dtype: int8
  scale: 0.3049221932888031
  zero_point: 65
  axes: nchw
- name: output3
  shape: [1, 1, 21504]
  dtype: int8
  scale: 0.0028400018345564604
  zero_point: -128
  axes: ncp
input_size: [1024, 1024]
levels:
- stride: 8
  box: {tensor: 0, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 0, channel: 4, count: 15, anchor_step: 0, activation: sigmoid}
  angle: {tensor: 3, channel: 0, count: 1, anchor_step: 0, activation: none}
- stride: 16
  box: {tensor: 1, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 1, channel: 4, count: 15, anchor_step: 0, activation: sigmoid}
  angle: {tensor: 3, channel: 0, count: 1, anchor_step: 0, activation: none}
- stride: 32
  box: {tensor: 2, channel: 0, count: 4, anchor_step: 0, activation: none}
  classes: {tensor: 2, channel: 4, count: 15, anchor_step: 0, activation: sigmoid}
  angle: {tensor: 3, channel: 0, count: 1, anchor_step: 0, activation: none}
names: [class0, class1, class2, class3, class4, class5, class6, class7, class8, class9,
  class10, class11, class12, class13, class14]
box_coding: distances
anchors_assumed: false
end2end: true
angle_coding: fraction
feed: {white: 1, colour_order: rgb, padding: around}
