# Rockchip RK3576: Radxa ROCK 4D, Banana Pi M5 Pro and others.
backend: numpy
npu_cores: 2
npu_targets: [rk3576]
big_cpus: [4, 5, 6, 7]  # Cortex-A72
video_decoder: mppvideodec
recognise:
  compatible: ["rockchip,rk3576*"]
