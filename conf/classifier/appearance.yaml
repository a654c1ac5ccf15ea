recipe: appearance
