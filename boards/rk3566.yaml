# Rockchip RK3566: Orange Pi 3B, Radxa ZERO 3 and others. It has the RK3568's NPU.
backend: numpy
npu_cores: 1
npu_targets: [rk3566, rk3568]
video_decoder: mppvideodec
recognise:
  compatible: ["rockchip,rk3566*"]
