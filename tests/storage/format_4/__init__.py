"""Files of format 4, and the script that wrote them."""
