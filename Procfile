broker: bin/toolq broker
store: bin/toolq store
gateway: bin/toolq gateway
worker: bin/toolq worker --pool subprocess
workflow: bin/toolq worker --pool workflow
