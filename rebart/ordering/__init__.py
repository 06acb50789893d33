"""A trained model as a tool for any text: `rebart.order`, and the searches behind it."""
