"""What games draw with, and how a drawing becomes a picture or a rendered frame."""
