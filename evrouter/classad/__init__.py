"""ClassAds as text, and the evaluation of expressions against them."""
