"""What would distract from the lesson in data_prep.py and train_multiclass.py."""
