recipe: full
