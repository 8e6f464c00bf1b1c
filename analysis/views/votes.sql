CREATE VIEW votes AS
SELECT * EXCLUDE (panel, shown) FROM panel_votes WHERE shown
