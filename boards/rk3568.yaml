# Rockchip RK3568: Radxa ROCK 3A and others. It has the RK3566's NPU.
backend: numpy
npu_cores: 1
npu_targets: [rk3568, rk3566]
video_decoder: mppvideodec
recognise:
  compatible: ["rockchip,rk3568*"]
