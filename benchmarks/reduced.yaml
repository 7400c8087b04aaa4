# A grid that runs every rule, and is small enough for `benchmarks.scale` on a very large corpus.
gmm: { features: [mfcc, compare], components: [16], medians: [1, 51] }
fusion: { inputs: [lls], sets: [all] }
svm: { features: [mfcc13], gamma: [0.05] }
