# Rockchip RK3588 and RK3588S: Orange Pi 5, Radxa ROCK 5 and others.
backend: numpy
recognise:
  compatible: ["rockchip,rk3588*"]
