$schema: https://json-schema.org/draft/2020-12/schema
description: The settings of the nonlex workflow. config/config.yaml explains each one.

$defs:
  count: &count { type: integer, minimum: 1 }
  positive: &positive { type: number, exclusiveMinimum: 0 }
  share: &share { type: number, exclusiveMinimum: 0, exclusiveMaximum: 1 }
  optional: &optional { type: [string, "null"] }
  words: &words { type: array, items: { type: string } }
  section: &section { type: object, additionalProperties: false }
  choices: &choices { type: array, uniqueItems: true }
  grid: &grid { type: array, uniqueItems: true, minItems: 1 }
  bands: &bands { type: integer, minimum: 13, maximum: 64 }
  preemphasis: &preemphasis { type: number, minimum: 0, maximum: 1 }
  ceiling: &ceiling { type: number, minimum: 200, maximum: 2000 }
  window: &window { type: number, minimum: 0.01, maximum: 0.08 }

<<: *section
properties:
  corpus: { type: string, minLength: 1 }
  name:
    type: [string, "null"]
    pattern: '^\w[\w.+ -]{0,99}$'
    description: a name of letters, digits, spaces and . + - _
  seed: { type: integer, minimum: 0 }
  dev_share: *share
  annotations:
    <<: *section
    properties: { tiers: *words, spellings: *words, speaker_from: *optional, labels: *words }
  demo:
    <<: *section
    properties: { recordings: *count, duration_s: *positive, speakers: *count, faint_share: { type: number, minimum: 0, maximum: 1 } }
  svc:
    <<: *section
    properties: { source: *optional }
  ami:
    <<: *section
    properties: { meetings: { <<: *words, minItems: 1 }, source: *optional }
  cache: { type: string, minLength: 1 }
  tracks:
    <<: *section
    properties:
      mfcc:
        <<: *section
        properties: { bands: *bands, preemphasis: *preemphasis }
      pitch:
        <<: *section
        properties: { floor_hz: { type: number, minimum: 30, maximum: 190 }, ceiling_hz: *ceiling }
      intensity:
        <<: *section
        properties: { window_s: *window, floor_db: { type: number, minimum: -100 } }
      formants:
        <<: *section
        properties: { ceiling_hz: { type: number, minimum: 3000, maximum: 8000 }, window_s: *window }
      mfcc13:
        <<: *section
        properties:
          bands: *bands
          low_hz: { type: number, minimum: 0, maximum: 1000 }
          high_hz: { type: number, minimum: 3000, maximum: 8000 }
      lpc:
        <<: *section
        properties: { order: { type: integer, minimum: 4, maximum: 32 }, preemphasis: *preemphasis }
      yin:
        <<: *section
        properties: { ceiling_hz: *ceiling, tolerance: *share }
      vad:
        <<: *section
        properties:
          aggressiveness: { type: integer, minimum: 0, maximum: 3 }
          hangover_s: { type: number, minimum: 0 }
          max_segment_s: { type: number, minimum: 0.1 }
      encoder:
        <<: *section
        properties:
          model: { enum: [openai/whisper-tiny, openai/whisper-base] }
          folder: *optional
  gmm:
    <<: *section
    properties:
      features:
        <<: *choices
        items:
          enum:
            [mfcc, pi_fp, form_nas, specdist, pi_laugh, formants, vq, all, mfcc+specdist, mfcc+vq, compare]
      components: { <<: *grid, items: { <<: *count, maximum: 4096 } }
      medians:
        <<: *grid
        items: { <<: *count, maximum: 2001, not: { multipleOf: 2 }, description: an odd number of frames up to 2001 }
      iterations: *count
      variance_floor: *share
      speech_only: { type: boolean }
  fusion:
    <<: *section
    properties:
      inputs: { <<: *choices, items: { enum: [lls, llr] } }
      sets: { <<: *choices, items: { enum: [all, best_two] } }
  baseline:
    <<: *section
    properties:
      c: *positive
      garbage_share: { <<: *positive, maximum: 1 }
      max_frames: { type: integer, minimum: 100 }
  svm:
    <<: *section
    properties:
      features:
        <<: *choices
        items:
          enum: [mfcc13, mfcc13_deltas, mfcc13_stacked, formant_sd, formants_stacked, pitch, pitch_stacked]
      c: { <<: *grid, items: *positive }
      epsilon: { <<: *grid, items: { <<: *positive, maximum: 1 } }
      gamma: { <<: *grid, items: *positive }
      solver: { enum: [smo, sklearn, dlib] }
      labelling: { enum: [event, segment] }
      select_by: { enum: [cv_auc, cv_accuracy] }
      pca_variance: *share
      test_share: *share
      max_frames: { type: integer, minimum: 100, maximum: 50000 }
      max_folds: { type: integer, minimum: 0, not: { const: 1 }, description: "0, or 2 or more" }
  detectors: { <<: *choices, items: { type: string } }
  compare: { <<: *choices, maxItems: 20, items: { type: string, minLength: 1 }, x-one-is-a-list: true }
  report:
    <<: *section
    properties: { audio: { type: boolean }, examples: { type: integer, minimum: 0, maximum: 12 } }
  conda_env: { type: string, minLength: 1 }
