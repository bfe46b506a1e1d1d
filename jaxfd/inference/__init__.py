"""What is done with a trained model: verdicts, exports and the scikit-learn estimator."""
