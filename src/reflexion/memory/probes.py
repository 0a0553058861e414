"""The texts on which an embedder is measured. Those of a pair are related, and no two pairs are.

After a change, measure MiniLM again for `scale.py`, and rename the setting in which stores keep their scale.
"""

PAIRS = (
    ("How many orders did each customer place last year?", "Count last year's purchases for every client."),
    ("Write a function that reverses a linked list.", "Write code to turn the order of a list's nodes around."),
    ("I was charged twice and want my money back.", "Please refund the duplicate payment on my bill."),
    ("Translate this letter into French.", "What is the French version of the following message?"),
    ("Which river flows through the capital of Hungary?", "What is the name of the river in Budapest?"),
    ("Give dates in the form year, month, day.", "Convert 3 March 2021 to an ISO date."),
    ("Summarise the meeting in three sentences.", "Write a short recap of what the team discussed today."),
    ("How long should I bake a loaf of bread?", "Give the oven time and temperature for sourdough."),
    ("Find the area of a circle with a radius of 4.", "What is the surface of a disc that is 10 cm across?"),
    ("I forgot my password and cannot sign in.", "Help a user who is locked out of their account."),
    ("List the names of all nurses who work at night.", "Which members of the nursing staff have late shifts?"),
    ("Book a table for two on Friday evening.", "Make a dinner reservation at a restaurant."),
    ("Write a poem about the sea.", "Compose a few verses on waves and the ocean."),
    ("The build fails because a module is missing.", "Fix the import error that breaks the compilation."),
    ("What is the average rent of the flats in each district?", "Show the mean price of renting a home by area."),
    ("Is this review of a novel positive or negative?", "Classify the sentiment of a reader's comment on a book."),
)
