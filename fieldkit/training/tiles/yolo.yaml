# YOLOv8 nano, cut down for walls that are resampled to 32 px a tile: one head, and dense convolutions
# only, which a CPU trains fastest. The coarsest level lets a cell be compared with its neighbours.
nc: 2
reg_max: 8
activation: torch.nn.ReLU()
backbone:
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [48, 3, 2]] # 2: stride 8
  - [-1, 1, Bottleneck, [48]]
  - [-1, 1, Conv, [64, 3, 2]] # 4: stride 16
  - [-1, 1, C2f, [64, True]]
  - [-1, 1, Conv, [96, 3, 2]] # 6: stride 32
  - [-1, 2, Bottleneck, [96]]
head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 1, C2f, [64]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 1, 1]]
  - [[13], 1, Detect, [nc]]
