"""Every sentence in which a finding is told. The rest of the code gives codes and figures."""
