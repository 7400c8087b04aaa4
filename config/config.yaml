# The workflow's settings, with their defaults. config/README.md says how to override them.

# demo (synthetic), svc or ami (downloaded), or the path of a corpus folder.
corpus: demo
# Results go to results/<name>/. Empty means the corpus's name. Name variants to keep both.
name:
# Every random step starts from this number.
seed: 0
# The share held out as `dev` when the corpus names no dev set.
dev_share: 0.3

# How to read a folder of your own annotations. Try them first with `nonlex corpus`.
annotations:
  tiers: [] # the tiers to read; empty reads all
  spellings: [] # such as ["filler=eee,uh,um", "confirmation=mhm"]
  speaker_from: # folder, prefix, tier, participant, column:NAME or a regular expression
  labels: [] # the labels that the corpus annotates; empty means those that occur

demo:
  recordings: 54
  duration_s: 7.0
  speakers: 18
  faint_share: 0.2 # of the events, which are wholly or partly as faint as the noise
svc:
  source: # a local archive or folder, or another address
ami:
  meetings: [ES2002a, ES2008a, ES2011a, ES2004a] # meetings, series such as ES2002, or [all]
  source: # a local archive or folder, or a mirror's address

# The folder of extracted tracks. Corpora and variants share it, and it is safe to delete.
cache: results/features
tracks:
  mfcc: { bands: 26, preemphasis: 0.97 }
  pitch: { floor_hz: 75, ceiling_hz: 600 }
  intensity: { window_s: 0.032, floor_db: -10 }
  formants: { ceiling_hz: 5500, window_s: 0.025 }
  mfcc13: { bands: 40, low_hz: 20, high_hz: 7800 }
  lpc: { order: 12, preemphasis: 0.97 }
  yin: { ceiling_hz: 600, tolerance: 0.1 }
  # aggressiveness is 0 to 3. A segment ends after hangover_s without speech.
  vad: { aggressiveness: 2, hangover_s: 0.1, max_segment_s: 10.0 }
  # model may also be openai/whisper-base. A folder with model.safetensors replaces the download.
  encoder: { model: openai/whisper-tiny, folder: null }

# Krikke and Truong (2013): fillers and laughter.
gmm:
  # Each label uses those of these sets that the paper gives it. [] leaves the sets' tables empty.
  features:
    [mfcc, pi_fp, form_nas, specdist, pi_laugh, formants, vq, all, mfcc+specdist, mfcc+vq, compare]
  components: [4, 8, 16, 32, 64, 128, 256]
  medians: [1, 11, 21, 31, 41, 51, 61, 71, 81, 91, 101, 111, 121] # odd, in frames; 1 is no filter
  iterations: 5
  variance_floor: 0.01 # a share of each dimension's variance
  speech_only: false # the abandoned variant: speech frames only, normalised over them
fusion:
  inputs: [lls, llr] # log-likelihoods, and their ratios
  sets: [all, best_two]
baseline:
  c: 0.1
  garbage_share: 0.05
  max_frames: 200000

# Brandt et al. (2017): confirmations.
svm:
  features:
    [mfcc13, mfcc13_deltas, mfcc13_stacked, formant_sd, formants_stacked, pitch, pitch_stacked]
  c: [1, 5]
  epsilon: [0.005, 0.05, 0.1, 0.5] # the solver's stopping tolerance
  gamma: [0.005, 0.05]
  solver: smo # libsvm's method in one run for all epsilons; or sklearn, or dlib
  labelling: event # or segment: a confirmation makes its whole speech segment positive
  select_by: cv_auc # or cv_accuracy
  pca_variance: 0.95
  test_share: 0.3 # of the confirmations
  max_frames: 4000 # training frames; the kernel takes up to 8 bytes times the square of this
  max_folds: 20 # speakers beyond this share folds; 0 always leaves out one speaker

# The families that are fitted on train for the `detectors` table. `encoder` may be added, which
# downloads whisper-tiny (150 MB) on first use.
detectors: [gmm, fusion, svm, network]
# Further detectors for that table: `default` (the bundled model), model files, and files or folders
# of another detector's events or frame scores. Each is named after its file.
compare: []

report:
  audio: true # false keeps sound out of the page, for corpora that may not be shared
  examples: 4 # of each kind, for each label

# The conda environment that jobs activate under --software-deployment-method conda.
conda_env: nonlex
