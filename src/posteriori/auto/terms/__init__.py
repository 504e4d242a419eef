"""The kinds of term that AutoBayes can offer, each a family with learnt weights."""
