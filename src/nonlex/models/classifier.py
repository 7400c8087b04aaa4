from nonlex.models.modelfile import Classifier as Classifier  # SHIM
