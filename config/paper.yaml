# The papers' exact settings. Use with --configfile config/paper.yaml; the solver needs dlib.
# With --config corpus=svc this is the reproduction of Krikke and Truong (2013).

tracks:
  pitch: { floor_hz: 75 } # a 40 ms window
  intensity: { window_s: 0.032 }
  formants: { window_s: 0.025 }
  mfcc13: { bands: 40, low_hz: 20, high_hz: 7800 }
  lpc: { order: 12, preemphasis: 0.0 } # the paper names no pre-emphasis

gmm:
  features:
    [mfcc, pi_fp, form_nas, specdist, pi_laugh, formants, vq, all, mfcc+specdist, mfcc+vq, compare]
  components: [4, 8, 16, 32, 64, 128, 256]
  medians: [1, 11, 21, 31, 41, 51, 61, 71, 81, 91, 101, 111, 121]
  iterations: 5
  speech_only: false
fusion:
  inputs: [lls, llr]
  sets: [all, best_two]

svm:
  features:
    [mfcc13, mfcc13_deltas, mfcc13_stacked, formant_sd, formants_stacked, pitch, pitch_stacked]
  c: [1, 5]
  epsilon: [0.005, 0.05, 0.1, 0.5]
  gamma: [0.005, 0.05]
  solver: dlib
  labelling: segment
  select_by: cv_accuracy
  pca_variance: 0.95
  test_share: 0.3
  max_folds: 0
  max_frames: 20000 # the paper has no limit
