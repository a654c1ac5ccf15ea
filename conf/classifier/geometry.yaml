recipe: geometry
