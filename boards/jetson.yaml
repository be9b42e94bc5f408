# NVIDIA Jetson Xavier, Orin and later.
backend: cuda
video_decoder: nvv4l2decoder ! nvvidconv ! video/x-raw,format=BGRx
recognise:
  compatible: ["nvidia,tegra*"]
  # Containers hide the device tree.
  files: [etc/nv_tegra_release]
