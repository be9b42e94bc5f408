# NVIDIA Jetson Xavier, Orin and later.
backend: cuda
recognise:
  compatible: ["nvidia,tegra*"]
  # Containers hide the device tree.
  files: [etc/nv_tegra_release]
