"""Statistics on arrays and data frames. Nothing here knows a study."""
