"""Reading a check's feedback: its separate complaints, and what they quote from the task and the answers."""
