"""What every face of toolsift shares: the view of one caller (`view`) and the one call path (`calls`)."""
