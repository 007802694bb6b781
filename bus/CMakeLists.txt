latchbus_add_layers(filter channel context publish read subscribe stream service executor maintenance api)
