"""From a picture file to 28x28 grey levels, as the dataset's makers prepared theirs."""
