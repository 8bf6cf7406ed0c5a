# The same data as quick, with three seeds, longer training, a sweep from scratch and every control.
profile: full
seeds: 3
convlstm_truncation: 4
convlstm_learning_rate: 0.006
convlstm_epochs: 7
sweep_frames: null
sweep_warm_start: false
polynomial_frames: null
clstm_epochs: [25, 50, 100]
marker_loss_epochs: 2
controls: true
steernet_ablation: true
