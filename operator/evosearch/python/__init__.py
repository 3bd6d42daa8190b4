"""What `import evosearch` offers: studies in this process, and handles on searches elsewhere."""
