"""Text analysis for English and Japanese: tokenizing, word rarity, dates and salience."""
