from nonlex.detection.head import Smoothing as Smoothing  # SHIM
