"""Running a user's file, and knowing when its compiled code can be used again."""
