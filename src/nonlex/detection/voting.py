from nonlex.detection.rules import VoteRules as VoteRules  # SHIM
from nonlex.detection.rules import VoteTracker as VoteTracker
from nonlex.detection.rules import segment_spans as segment_spans
