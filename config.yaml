# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: poseseg.models.yolo_pose.model.YOLOPose
  init_args:
    preset: small
    swin: null
    rep_gfpn: null
    pyramid_levels: null
    coord_attention: null
    head_depth: null
    joint_maps: null
    window_size: 8
    skeleton:
      joints:
      - nose
      - left_eye
      - right_eye
      - left_ear
      - right_ear
      - left_shoulder
      - right_shoulder
      - left_elbow
      - right_elbow
      - left_wrist
      - right_wrist
      - left_hip
      - right_hip
      - left_knee
      - right_knee
      - left_ankle
      - right_ankle
      limbs:
      - - 15
        - 13
      - - 13
        - 11
      - - 16
        - 14
      - - 14
        - 12
      - - 11
        - 12
      - - 5
        - 11
      - - 6
        - 12
      - - 5
        - 6
      - - 5
        - 7
      - - 6
        - 8
      - - 7
        - 9
      - - 8
        - 10
      - - 1
        - 2
      - - 0
        - 1
      - - 0
        - 2
      - - 1
        - 3
      - - 2
        - 4
      - - 3
        - 5
      - - 4
        - 6
      sigmas:
      - 0.026
      - 0.025
      - 0.025
      - 0.035
      - 0.035
      - 0.079
      - 0.079
      - 0.072
      - 0.072
      - 0.062
      - 0.062
      - 0.107
      - 0.107
      - 0.087
      - 0.087
      - 0.089
      - 0.089
      flip:
      - 0
      - 2
      - 1
      - 4
      - 3
      - 6
      - 5
      - 8
      - 7
      - 10
      - 9
      - 12
      - 11
      - 14
      - 13
      - 16
      - 15
    class_names:
    - person
    image_size: 512
    loss_weights:
      classes: 2.0
      joints: 0.05
      joint_distance: 0.1
      joint_confidence: 0.03
    learning_rate: 0.001
    backbone_lr_scale: 0.1
    weight_decay: 0.01
    optimizer: muon
    schedule: cosine
    warmup_epochs: null
    final_lr_scale: 0.01
    average_weights: false
    freeze_backbone_norms: false
    freeze_backbone_epochs: 0
data:
  class_path: poseseg.data.pose.PoseDataModule
  init_args:
    path: ../shared/data/coco
    min_joints: 1
    max_joints: null
    augmentation: null
    unlabelled: null
    mosaic: null
    val_path: null
    images: null
    format: null
    skeleton: null
    classes: null
    transform: null
    batch_size: 16
    cache_gb: 2.0
    num_workers: null
    val_fraction: 0.2
    seed: 0
weights: yolopose_s
output: null
optimizer: null
lr_scheduler: null
