"""What a network figure shows, and where. matplotlib, R and the HTML report only draw it."""
