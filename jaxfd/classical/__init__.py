"""Learners that need no gradients: SoVMD's search, softmax regression, C4.5 and WiSARD."""
