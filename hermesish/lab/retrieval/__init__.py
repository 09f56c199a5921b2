"""`lab recall`: measures search and recall on chats with known answers."""
