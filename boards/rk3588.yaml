# Rockchip RK3588 and RK3588S: Orange Pi 5, Radxa ROCK 5 and others.
backend: numpy
npu_cores: 3
npu_targets: [rk3588]
big_cpus: [4, 5, 6, 7]  # Cortex-A76
video_decoder: mppvideodec
recognise:
  compatible: ["rockchip,rk3588*"]
