"""Who plays a case, and how: tactics, profiles, and the knowledge that they have in mind."""
