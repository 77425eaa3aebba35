"""What the trainers of all the models share."""
